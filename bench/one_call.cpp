// One attention call under DMAN's mask, forward and backward: the file whose compilation compile_time.py times.
#include <maskattn/attention.hpp>

using namespace maskattn;

struct Pair {
  Tensor<> value;
  Tensor<> gradient;
};

void one_call(Pair& y, Pair& q, Pair& k, Pair& v, Pair& a, Pair& p, Pair& u) {
  const auto learned = [](Pair& x) { return with_gradient(x.value, x.gradient); };
  auto pass = attention_into(y.value, q.value, k.value, v.value, mask::dynamic(learned(a), learned(p), learned(u)));
  pass.backward(y.gradient, q.gradient, k.gradient, v.gradient);
}
