"""One training step of ResNet-18 on random images. It knows nothing of kerndiff.

kerndiff record -o resnet18.case -- python examples/train_resnet18.py
"""

import torch
from torch import nn


def convolution(inputs, outputs, kernel, stride):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3, 1)
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()


widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
stem = [convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
model = nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)

optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loss = nn.functional.cross_entropy(model(torch.rand(2, 3, 224, 224)), torch.tensor([0, 1]))
loss.backward()
optimizer.step()
print(f"loss {loss.item():.2f}")
