"""The paper's network and training step in plain eager PyTorch, as the yardstick for speed.

Weights are random: only the work matters here.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

VGG19 = ((3, 64), (64, 64, 128), (128, 128, 256), (256, 256, 256, 256, 512), (512,) * 5)
DECODER = ((512, 256), (256, 256, 256, 256, 128), (128, 128, 64), (64, 64))


def conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect")


def stack(widths: tuple[int, ...]) -> list[nn.Module]:
    return [
        nn.Sequential(conv(*pair), nn.ReLU(inplace=True)) for pair in itertools.pairwise(widths)
    ]


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(x, (2, 3), keepdim=True)
    return mean, (variance + 1e-5).sqrt()


def normalized(x: Tensor) -> Tensor:
    mean, deviation = moments(x)
    return (x - mean) / deviation


class Baseline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, *deeper = map(stack, VGG19)
        pooled = (nn.Sequential(*x[:-1], nn.MaxPool2d(2, ceil_mode=True), x[-1]) for x in deeper)
        self.encoder = nn.ModuleList([nn.Sequential(nn.Conv2d(3, 3, 1), *first), *pooled])
        self.encoder.requires_grad_(False)
        self.laterals = nn.ModuleList(nn.Conv2d(width, 256, 1) for width in (256, 512, 512))
        self.gate = nn.Sequential(nn.Linear(768, 384), nn.ReLU(), nn.Linear(384, 768), nn.Sigmoid())
        self.smooth = conv(768, 512)
        self.theta, self.phi, self.value = (nn.Conv2d(512, 256, 1) for _ in range(3))
        self.output = nn.Conv2d(256, 512, 1)
        self.scales = nn.Parameter(torch.ones(9))
        layers = [[nn.Upsample(scale_factor=2), *stack(widths)] for widths in DECODER]
        self.decoder = nn.Sequential(*list(itertools.chain(*layers))[1:], conv(64, 3))

    def forward(self, content: Tensor, style: Tensor) -> Tensor:
        photo, painting = self.encode(content), self.encode(style)
        return self.decoder(self.fuse(photo) + self.attend(photo, painting, self.fuse(painting)))

    def encode(self, images: Tensor) -> list[Tensor]:
        return list(itertools.accumulate(self.encoder, lambda x, f: f(x), initial=images))[1:]

    def fuse(self, levels: list[Tensor]) -> Tensor:
        maps = [
            F.interpolate(lateral(x), levels[3].shape[2:], mode="bilinear", align_corners=True)
            for lateral, x in zip(self.laterals, levels[2:], strict=True)
        ]
        stacked = torch.cat(maps, 1)
        return self.smooth(stacked * self.gate(stacked.mean((2, 3)))[..., None, None])

    def attend(self, photo: list[Tensor], painting: list[Tensor], fused: Tensor) -> Tensor:
        queries, keys = (
            F.unfold(F.pad(project(normalized(x[3])), (1,) * 4, "reflect"), 3)
            * self.scales.repeat(256)[:, None]
            for project, x in ((self.theta, photo), (self.phi, painting))
        )
        values = self.value(fused).flatten(2) @ (queries.mT @ keys).softmax(-1).mT
        return self.output(values.unflatten(2, photo[3].shape[2:]))

    def loss(self, content: Tensor, style: Tensor) -> Tensor:
        photo, painting = self.encode(content), self.encode(style)
        fused = self.fuse(photo), self.fuse(painting)
        result = self.encode(self.decoder(fused[0] + self.attend(photo, painting, fused[1])))
        terms = [F.mse_loss(normalized(result[i]), normalized(photo[i])) for i in (2, 3, 4)]
        for ours, theirs in zip(result, painting, strict=True):
            terms += map(F.mse_loss, moments(ours), moments(theirs))
        for ours, theirs in zip(result[2:4], painting[2:4], strict=True):
            rows, columns = (F.normalize(x - moments(theirs)[0]).flatten(2) for x in (ours, theirs))
            distance = 1 - rows.mT @ columns
            affinity = ((1 - distance / (distance.amin(2, True) + 1e-5)) / 0.2).softmax(2)
            terms.append(-affinity.amax(1).mean(1).log().mean())
        total = 3 * torch.stack(terms).sum()
        for image, levels, own in zip((content, style), (photo, painting), fused, strict=True):
            copy = self.decoder(2 * self.attend(levels, levels, own))
            total += F.mse_loss(copy, image) + 50 * sum(map(F.mse_loss, self.encode(copy), levels))
        return total
