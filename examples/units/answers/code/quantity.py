from dataclasses import dataclass

from dimensions import describe, power, product


@dataclass(frozen=True)
class Quantity:
    value: float
    dimension: tuple[int, int, int] = (0, 0, 0)

    @property
    def unit(self):
        return describe(self.dimension)

    def measured_in(self, other):
        self._must_match(other)
        return self.value / other.value

    def __add__(self, other):
        self._must_match(other)
        return Quantity(self.value + other.value, self.dimension)

    def __sub__(self, other):
        return self + other * Quantity(-1)

    def __mul__(self, other):
        return Quantity(self.value * other.value, product(self.dimension, other.dimension))

    def __truediv__(self, other):
        return Quantity(self.value / other.value, product(self.dimension, power(other.dimension, -1)))

    def __pow__(self, exponent):
        return Quantity(self.value**exponent, power(self.dimension, exponent))

    def _must_match(self, other):
        if self.dimension != other.dimension:
            raise ValueError(f"{self.unit or 'a number'} and {other.unit or 'a number'} do not match")
