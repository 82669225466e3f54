"""The benchmark of operations can draw its shapes from any seed."""

import unittest

from operation_cases import KINDS, OPERATIONS, draw_cases


class Shapes(unittest.TestCase):
    def test_every_seed_gives_tensors_with_elements(self) -> None:
        for seed in range(50):
            for operation in OPERATIONS:
                sizes = [size for case in draw_cases(operation, KINDS, seed) for x in case.inputs for size in x.shape]
                self.assertGreater(min(sizes), 0, f"{operation}, seed {seed}")


if __name__ == "__main__":
    unittest.main()
