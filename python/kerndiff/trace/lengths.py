"""Numbers that depend on the sizes, known by their values in each of the traced runs."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

Samples = tuple[float, ...]


class Untraceable(Exception):
    """The code does something that a formula cannot say."""


class Unfitted(Untraceable):
    """A number follows the sizes in no way that is known."""

    def __init__(self, samples: Samples) -> None:
        super().__init__(f"a number in it, {samples[0]:.6g}, follows the sizes in an unknown way")
        self.samples = samples


class Varying:
    """A number that is not the same in every run. As a string it is its expression."""

    def __init__(self, table: "Lengths", samples: Samples) -> None:
        self.table, self.samples = table, samples

    def __str__(self) -> str:
        return self.table.text_of(self.samples)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Varying) and other.samples == self.samples

    def __hash__(self) -> int:
        return hash(self.samples)

    def __index__(self) -> int:
        raise Unfitted(self.samples)


Length = int | Varying
Number = float | Varying
Shape = tuple[Length, ...]


def first(number: Number) -> float:
    """Its value in the first run."""
    return number.samples[0] if isinstance(number, Varying) else number


def literal(number: Number) -> str:
    if isinstance(number, Varying):
        return str(number)
    if math.isnan(number):
        return "(inf - inf)"
    text = repr(int(number) if isinstance(number, bool) else number)
    return f"({text})" if text[0] == "-" else text


def _close(a: Samples, b: Sequence[float]) -> bool:
    return all(math.isclose(x, y, rel_tol=1e-9) for x, y in zip(a, b, strict=True))


def _scaled(text: str, factor: float) -> str:
    ratio = Fraction(factor).limit_denominator(1 << 20)
    if ratio.numerator.bit_length() > 24 or not math.isclose(ratio, factor, rel_tol=1e-13):
        return f"{text} * {literal(factor)}"
    times = f" * {literal(ratio.numerator)}" * (ratio.numerator != 1)
    return text + times + f" / {ratio.denominator}" * (ratio.denominator != 1)


class Lengths:
    """The second run and those after it each double one size, in order."""

    def __init__(self, runs: Sequence[Mapping[str, int]]) -> None:
        self._count = len(runs)
        self._sizes = {name: tuple(run[name] for run in runs) for name in runs[0]}
        self._texts: dict[Samples, str] = {own: name for name, own in self._sizes.items()}
        self.nearby: list[Shape] = []
        """The shapes of the step in progress, of which its numbers are likely to be made."""

    def of(self, samples: Sequence[float]) -> Number:
        same = all(sample == samples[0] or sample != sample for sample in samples)
        return samples[0] if same else Varying(self, tuple(samples))

    def samples_of(self, number: Number) -> Samples:
        return number.samples if isinstance(number, Varying) else (number,) * self._count

    def define(self, length: Length, text: str) -> None:
        """Gives a length its expression, unless it has one."""
        if isinstance(length, Varying):
            self._texts.setdefault(length.samples, text)

    def _length(self, samples: Sequence[float], text: str) -> Length:
        number = self.of([round(sample) for sample in samples])
        length = number if isinstance(number, Varying) else int(number)
        self.define(length, text)
        return length

    def product(self, lengths: Sequence[Length], over: Length = 1) -> Length:
        factors = [length for length in lengths if length != 1] or [1]
        runs = zip(self.samples_of(over), *map(self.samples_of, factors), strict=True)
        text = " * ".join(map(str, factors)) + f" / {over}" * (over != 1)
        return self._length([math.prod(rest) / divisor for divisor, *rest in runs], f"({text})")

    def text_of(self, samples: Samples) -> str:
        if samples not in self._texts:
            text = next(self._fits(samples), None)
            if text is None:
                raise Unfitted(samples)
            self._texts[samples] = f"({text})"
        return self._texts[samples]

    def _fits(self, samples: Samples) -> Iterator[str]:
        runs = [
            self.product(shape[start:end])
            for shape in self.nearby
            for start, end in itertools.combinations(range(len(shape) + 1), 2)
            if all(isinstance(x, int) or x.samples in self._texts for x in shape[start:end])
        ]
        near = {run.samples: self._texts[run.samples] for run in runs if isinstance(run, Varying)}
        for own, text in near.items():
            yield from _as_power(samples, own, text)
        yield from self._as_product_of_sizes(samples)
        known = {**near, **self._texts}
        for own, text in known.items():
            yield from _as_power(samples, own, text)
            yield from _as_line(samples, own, text)
            if all(samples):
                inverse = tuple(1 / sample for sample in samples)
                yield from (f"1 / ({line})" for line in _as_line(inverse, own, text))
        for (a, left), (b, right) in itertools.permutations(known.items(), 2):
            pairs = list(zip(a, b, strict=True))
            yield from _as_line(samples, tuple(x + y for x, y in pairs), f"({left} + {right})")
            yield from _as_line(samples, tuple(x - y for x, y in pairs), f"({left} - {right})")
            yield from _as_power(samples, tuple(x * y for x, y in pairs), f"({left} * {right})")

    def _as_product_of_sizes(self, samples: Samples) -> Iterator[str]:
        if not all(sample * samples[0] > 0 for sample in samples):
            return
        ratios = zip(self._sizes, samples[1:], strict=False)
        powers = {name: round(4 * math.log2(doubled / samples[0])) / 4 for name, doubled in ratios}
        powers = {name: power for name, power in powers.items() if power}
        whole = [
            math.prod(self._sizes[name][run] ** power for name, power in powers.items())
            for run in range(self._count)
        ]
        factor = samples[0] / whole[0]
        if powers and _close(samples, [factor * value for value in whole]):
            parts = (
                f" * {name}" if power == 1 else f" / {name}" if power == -1
                else f" * {name} ** {literal(power)}"
                for name, power in powers.items()
            )  # fmt: skip
            yield _scaled(("1" + "".join(parts)).removeprefix("1 * "), factor)


def _as_power(samples: Samples, own: Samples, text: str) -> Iterator[str]:
    forms = {1: text, -1: f"1 / {text}", 0.5: f"sqrt({text})", -0.5: f"rsqrt({text})"}
    for power, form in forms.items() if min(own) > 0 else ():
        factor = samples[0] / own[0] ** power
        if _close(samples, [factor * value**power for value in own]):
            yield _scaled(form, factor)


def _as_line(samples: Samples, own: Samples, text: str) -> Iterator[str]:
    other = next((run for run, value in enumerate(own) if value != own[0]), None)
    if other is not None:
        slope = (samples[other] - samples[0]) / (own[other] - own[0])
        offset = round(samples[0] - slope * own[0], 6)
        if _close(samples, [slope * value + offset for value in own]):
            shift = literal(int(offset) if offset == int(offset) else offset)
            yield _scaled(text, slope) + f" + {shift}" * (offset != 0)
