"""Views of a tensor's bytes as another type, and images of bytes."""

import torch
import torch.nn.functional as F

from tests.capture.expected import expect


@expect("forward(x: i64[T, 6])")
def writes_through_narrower_views(x):
    x = (x - 3) * 0x0123456789ABCDEF
    words = x.view(torch.int32)
    words[:, 1::3] *= -3
    x[:, 2] = 7
    x.view(torch.uint8)[-1, 5:20] += 200
    return x, words, (words + 1).view(torch.int64), x.view(torch.int16)


@expect("forward(x: f32[T, 4])")
def writes_through_other_kinds(x):
    x = x.clone()
    x.view(torch.int16)[:, 0] = 0
    x.view(torch.complex64)[:, 1] *= 1j
    return x, x.view(torch.int64), x.view(torch.complex64).view(torch.uint8)


@expect("forward(x: f32[T, 4])", refusal="writes over elements that it has yet to read")
def writes_over_its_own_bytes(x):
    words = x.view(torch.int16)
    words[:, 1:] += words[:, :-1]  # here
    return x


@expect(refusal="a last size that is a multiple of 2|must be divisible by 2")
def views_half_an_element(x):
    return x.view(torch.int64)  # here


@expect(
    "forward(image: u8[1, 3, H, W])",
    dims={"H": (2, 99), "W": (2, 99)},
    at=({"H": 2, "W": 3}, {"H": 12, "W": 7}, {"H": 99, "W": 40}),
    variants=1,
)
def resizes_bytes(image):
    # The product spreads small generated values over all the levels.
    image = image * 67
    return (
        F.interpolate(image, (12, 17), mode="bilinear"),
        F.interpolate(image, (12, 17), mode="bicubic", align_corners=True),
        F.interpolate(image, (12, 17), mode="bilinear", antialias=True),
        F.interpolate(image, scale_factor=(1.25, 0.5), mode="bicubic", antialias=True),
    )


@expect("forward(image: u8[T, 5, 4, 4])", refusal="width of 1 depends on the memory format")
def resizes_to_one_column(image):
    return F.interpolate(image, (6, 1), mode="bilinear")  # here
