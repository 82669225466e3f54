// Tensors to and from DLPack's structs.
#include <iostream>
#include <maskattn/attention.hpp>

#include "support/numbers.hpp"

#if __has_include(<dlpack/dlpack.h>)
#include <maskattn/dlpack.hpp>

using namespace maskattn;
using support::distance;

namespace {

/// Another library's array of shape [2, 3], which counts the calls of its deleter.
template <class Managed = DLManagedTensor>
struct Producer {
  std::array<float, 8> numbers{0, 1, 2, 3, 4, 5, 6, 7};
  std::array<std::int64_t, 2> shape{2, 3};
  int deleted = 0;
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): the device is set next

  Producer() {
    managed.dl_tensor = {numbers.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deleted; };
  }
};

void check_import_fails(void (*spoil)(DLTensor&), const std::string& message) {
  Producer producer;
  spoil(producer.managed.dl_tensor);
  CHECK_ERROR(from_dlpack(&producer.managed), message);
  CHECK(producer.deleted == 1);
}

}  // namespace

TEST_CASE("an empty tensor is exported for the other library to fill") {
  const auto x = Tensor<>::empty({2});
  from_dlpack(to_dlpack(x)).assign(3);
  CHECK(distance(x, {3, 3}) == 0);
}

TEST_CASE("an imported tensor calls the deleter once, after its last handle") {
  Producer producer;
  producer.managed.dl_tensor.byte_offset = 2 * sizeof(float);
  {
    Tensor<> row = from_dlpack(&producer.managed).slice(0, 1, 1);
    CHECK(distance(row, {5, 6, 7}) == 0);
    row.assign(9);
    CHECK(producer.numbers[5] == 9);
    CHECK(producer.deleted == 0);
  }
  CHECK(producer.deleted == 1);

  std::array<std::int64_t, 2> strides{-1, 2};
  producer.managed.dl_tensor.strides = strides.data();
  producer.managed.deleter = nullptr;
  CHECK(distance(from_dlpack(&producer.managed), {2, 4, 9, 1, 3, 9}) == 0);
  strides[0] = 0;
  CHECK_ERROR(from_dlpack(&producer.managed).assign(1), "the same memory");
}

TEST_CASE("an exported tensor lives until its deleter is called") {
  DLManagedTensor* managed = to_dlpack(Tensor<Cpu<double>>({2, 1, 3}, {1, 2, 3, 4, 5, 6}).transposed(0, 2));
  const DLTensor& given = managed->dl_tensor;
  CHECK(given.device.device_type == kDLCPU);
  CHECK((given.dtype.code == kDLFloat && given.dtype.bits == 64 && given.dtype.lanes == 1));
  CHECK(distance(std::span(given.shape, given.ndim), {3, 1, 2}) == 0);
  CHECK((given.strides[0] == 1 && given.strides[1] > 0 && given.strides[2] == 3));
  const auto in_its_place = Tensor<Cpu<double>>::zeros({6});
  CHECK(distance(from_dlpack<Cpu<double>>(managed), {1, 4, 2, 5, 3, 6}) == 0);

  CHECK(from_dlpack(to_dlpack(Tensor<>::full({}, 3))).item() == 3);
  CHECK(from_dlpack(to_dlpack(Tensor<>::zeros({0, 4}))).shape() == Shape{0, 4});
  CHECK_ERROR(to_dlpack(Tensor<>::zeros({1}).read_only()), "the tensor is read-only");
  CHECK_ERROR(to_dlpack(Tensor<>()), "used before it was given a value");
}

TEST_CASE("a write by the other side of DLPack before backward is an error") {
  const auto check_noticed = [](const Tensor<>& x, float* theirs) {
    Tape tape;
    const Var loss = sum(tape.variable(Tensor<>::zeros({1})) * x);
    *theirs = 8;
    CHECK_ERROR(tape.backward(loss), "a write through a pointer");
  };
  Producer producer;
  check_noticed(from_dlpack(&producer.managed), producer.numbers.data());
  const auto ours = Tensor<>::zeros({2});
  DLManagedTensor* managed = to_dlpack(ours);
  check_noticed(ours, static_cast<float*>(managed->dl_tensor.data));
  managed->deleter(managed);
}

TEST_CASE("what cannot be imported is an error, and is given back") {
  check_import_fails([](DLTensor& t) { t.dtype.bits = 64; }, "the numbers are float64, but this backend takes float32");
  check_import_fails([](DLTensor& t) { t.dtype.code = kDLInt; }, "the numbers are int32");
  check_import_fails([](DLTensor& t) { t.dtype.lanes = 4; }, "the numbers are float32x4");
  check_import_fails(
      [](DLTensor& t) {
        t.device = {kDLCUDA, 1};
      },
      "on CUDA device 1, but this backend computes on the");
  check_import_fails([](DLTensor& t) { t.ndim = 7; }, "7 axes, but a tensor has at most 6");
  check_import_fails([](DLTensor& t) { t.shape[0] = -1; }, "has a negative size");
  check_import_fails([](DLTensor& t) { t.byte_offset = 1; }, "not aligned to 4 bytes");
  check_import_fails([](DLTensor& t) { t.data = nullptr; }, "shape [2, 3] has no data");
  CHECK_ERROR(from_dlpack(static_cast<DLManagedTensor*>(nullptr)), "the pointer is null");
}

TEST_CASE("the versioned struct of DLPack keeps a tensor read-only") {
#if defined(DLPACK_MAJOR_VERSION)
  const auto x = Tensor<>::zeros({2});
  from_dlpack(to_dlpack_versioned(x)).assign(4);
  DLManagedTensorVersioned* managed = to_dlpack_versioned(x.read_only());
  CHECK(managed->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  Tensor<> back = from_dlpack(managed);
  CHECK(distance(back, {4, 4}) == 0);
  CHECK_ERROR(back.assign(1), "read-only");

  Producer<DLManagedTensorVersioned> later;
  later.managed.version = {2, 0};
  CHECK_ERROR(from_dlpack(&later.managed), "the struct is of DLPack 2");
  CHECK(later.deleted == 1);
#else
  std::cout << "SKIPPED: needs DLPack 1\n";
#endif
}

#else

TEST_CASE("tensors go to and from DLPack") { std::cout << "SKIPPED: needs dlpack/dlpack.h\n"; }

#endif
