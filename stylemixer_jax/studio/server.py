"""Starts and stops the studio, in a terminal or a notebook."""

import os
import socket
import sys
import threading

import uvicorn

from stylemixer_jax.errors import StyleMixerError
from stylemixer_jax.pipeline.mixer import StyleMixer
from stylemixer_jax.studio.routes import Routes

HOST, PORTS = "127.0.0.1", range(7860, 7960)
FRAME_HEIGHT = 720


class Studio:
    """Serves the page at `local_url`, from a thread of its own, until `close`."""

    def __init__(self, mixer: StyleMixer, port: int | None) -> None:
        listener = _listen(port)
        self.port = listener.getsockname()[1]
        self.local_url = f"http://{HOST}:{self.port}/"
        # Colab's machine is reached only through its signed-in proxy, under names of its own.
        self._routes = Routes(mixer, hosts=["*"] if _in_colab() else [HOST, "localhost"])
        config = uvicorn.Config(self._routes.app, log_config=None, log_level="warning", ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until the process is told to stop."""
        try:
            while self._thread.is_alive():
                self._thread.join(1)  # Windows delivers Ctrl-C only between waits.
        finally:
            self.close()

    def close(self) -> None:
        """Cancels the work under way, and forgets every picture."""
        self._routes.closing.set()
        self._server.should_exit = True
        self._thread.join()


def launch(mixer: StyleMixer | None = None, port: int | None = None, wait: bool = False) -> Studio:
    """Serves the studio on this machine alone. In a notebook it appears below the cell."""
    studio = Studio(mixer or StyleMixer.from_pretrained(), port)
    if _in_colab():
        from google.colab.output import serve_kernel_port_as_iframe

        serve_kernel_port_as_iframe(studio.port, height=FRAME_HEIGHT)
    else:
        print(f"The studio is at {studio.local_url}", flush=True)
        if "ipykernel" in sys.modules:
            from IPython.display import IFrame, display

            display(IFrame(studio.local_url, "100%", FRAME_HEIGHT))
    if wait:
        studio.wait()
    return studio


def _listen(port: int | None) -> socket.socket:
    for number in PORTS if port is None else [port]:
        if not 0 <= number < 2**16:
            raise StyleMixerError(f"port: {number} is not between 0 and 65535")
        try:
            return socket.create_server((HOST, number))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise StyleMixerError(f"port: cannot listen on {number} ({cause})")


def _in_colab() -> bool:
    return "google.colab" in sys.modules
