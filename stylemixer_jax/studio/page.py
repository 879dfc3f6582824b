"""The studio's page, on Gradio."""

import html
import tempfile
from pathlib import Path
from typing import Any

from stylemixer_jax.errors import StyleMixerError, missing_extra
from stylemixer_jax.media.maps import UNTOUCHED
from stylemixer_jax.media.sheets import contact_sheet
from stylemixer_jax.media.writing import write_picture
from stylemixer_jax.pipeline.mixer import StyleMixer
from stylemixer_jax.pipeline.options import PAPER_CLUSTERS
from stylemixer_jax.studio.visit import Visit

try:
    import gradio as gr
except ImportError:
    raise missing_extra("the studio", "studio") from None

MAX_UPLOAD = "100mb"
# Uploads and results older than this many seconds are deleted.
KEEP_FILES = 24 * 3600


def launch(mixer: StyleMixer | None = None, port: int | None = None, wait: bool = False) -> Any:
    """Serves the studio on this machine alone. In a notebook it appears below the cell."""
    page = _page(mixer or StyleMixer.from_pretrained())
    page.launch(
        server_name="127.0.0.1",
        server_port=port,
        share=False,
        max_file_size=MAX_UPLOAD,
        prevent_thread_lock=not wait,
        # The default fonts come from a web service.
        theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        footer_links=[],
    )
    return page


def _page(mixer: StyleMixer) -> Any:
    downloads = tempfile.TemporaryDirectory()
    with gr.Blocks(
        title="Style Mixer", analytics_enabled=False, delete_cache=(3600, KEEP_FILES)
    ) as page:
        state = gr.State()
        gr.Markdown(
            "# Style Mixer\nDrop in a photo and some paintings. To change a region, choose a"
            " painting under *A click paints with*, then click the region in either picture."
        )
        with gr.Row():
            photo = gr.File(label="Photo", height=150, elem_id="photo")
            paintings = gr.File(
                label="Paintings", file_count="multiple", height=150, elem_id="paintings"
            )
        with gr.Column(visible=False) as workspace:
            with gr.Row():
                shown: dict[str, Any] = {"interactive": False, "buttons": [], "min_width": 300}
                result = gr.Image(label="Result", format="png", elem_id="result", **shown)
                regions = gr.Image(label="Regions", format="jpeg", elem_id="regions", **shown)
            brush = gr.Radio(label="A click paints with")
            legend = gr.Image(show_label=False, container=False, height=170, **shown)
            with gr.Row():
                alpha = gr.Slider(0, 1, 1, step=0.05, label="Strength")
                clusters = gr.Slider(1, 16, PAPER_CLUSTERS, step=1, label="Regions")
            export = gr.Button("Save at full size", variant="primary")
            download = gr.File(label="Download", visible=False, elem_id="download")

        def update(
            visit: Visit | None,
            file: str | None,
            files: list[str] | None,
            chosen: int | None,
            *settings: Any,
        ) -> dict[Any, Any]:
            if not (file and files):
                return {workspace: gr.Column(visible=False)}
            try:
                visit = visit if visit and visit.path == file else Visit(mixer, file)
                visit.update(files, *settings)
            except StyleMixerError as error:
                # The server's own folder means nothing to the visitor, and Gradio renders HTML.
                message = str(error)
                for path in (file, *files):
                    message = message.replace(path, Path(path).name)
                raise gr.Error(html.escape(message), print_exception=False) from error
            names = [f"{i + 1}. {Path(x).stem}" for i, x in enumerate(dict.fromkeys(files))]
            choices = [*((name, i) for i, name in enumerate(names)), ("The photo", UNTOUCHED)]
            framed = list(zip(names, visit.framed_styles(), strict=True))
            return pictures(visit) | {
                state: visit,
                workspace: gr.Column(visible=True),
                brush: gr.Radio(choices, value=min(chosen or 0, len(names) - 1)),
                legend: contact_sheet([framed], 200),
            }

        def click(visit: Visit, style: int, event: gr.SelectData) -> dict[Any, Any]:
            x, y = event.index
            visit.give(x, y, style)
            return pictures(visit)

        def pictures(visit: Visit) -> dict[Any, Any]:
            stale = gr.File(visible=False)
            return {
                result: visit.picture(full_size=False),
                regions: visit.regions(),
                download: stale,
            }

        def save(visit: Visit, file: str) -> Any:
            # Gradio takes a copy, so the next visitor's picture may replace this one.
            path = Path(downloads.name, f"{Path(file).stem}_stylized.png")
            write_picture(visit.picture(full_size=True), path)
            return gr.File(str(path), visible=True)

        # One queue for all, as a visit is not safe to change from two threads.
        queue: dict[str, Any] = {"concurrency_id": "visit", "trigger_mode": "always_last"}
        views = [result, regions, download]
        gr.on(
            [photo.change, paintings.change, alpha.change, clusters.change],
            update,
            [state, photo, paintings, brush, alpha, clusters],
            [state, workspace, brush, legend, *views],
            show_progress_on=[photo, result],
            **queue,
        )
        gr.on(
            [result.select, regions.select],
            click,
            [state, brush],
            views,
            show_progress="hidden",
            **queue,
        )
        export.click(save, [state, photo], download, **queue)
    return page
