// error: error: calling a __host__ function
#include <maskattn/cuda.hpp>
using namespace maskattn;

Index paragraph_of(Index position);

struct SameParagraph : detail::PositionRule<detail::Varies::by_pair, true> {
  static MASKATTN_INLINE Index value(const detail::Site& site) {
    return paragraph_of(site.query) == paragraph_of(site.key);
  }
};

auto attend(const Tensor<Cuda<float>>& x) { return attention_into(x.clone(), x, x, x, Position<SameParagraph>{}); }
