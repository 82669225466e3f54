// The least that a user of maskattn::maskattn writes.
#include <maskattn/maskattn.hpp>

using Block = maskattn::Stack<maskattn::DMAN, maskattn::SAN, maskattn::FFN>;

int main() { return maskattn::Tensor<>::zeros({2, 3}).size() == 6 ? 0 : 1; }
