#include <maskattn/maskattn.hpp>

#include "support/files.hpp"
#include "support/numbers.hpp"

using namespace maskattn;
using namespace std::string_literals;
using support::distance;

namespace {

std::string npy(const std::string& dictionary, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + data;
}

std::string npy(const std::string& type, const std::string& shape, const std::string& data) {
  return npy("{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }\n", data);
}

Tensor<> tensor_in(const std::string& bytes) {
  const support::TempDir dir;
  support::write_file(dir / "x.npy", bytes);
  return read_npy(dir / "x.npy");
}

Tokens tokens_in(const std::string& bytes) {
  const support::TempDir dir;
  support::write_file(dir / "x.npy", bytes);
  return read_npy_values<Token>(dir / "x.npy");
}

}  // namespace

TEST_CASE("an .npy file has the bytes that NumPy writes") {
  const support::TempDir dir;
  write_npy(dir / "x.npy", Tensor<>({2}, {1, -2}));
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  CHECK(support::read_file(dir / "x.npy") == npy(header + '\n', "\0\0\x80\x3f\0\0\0\xc0"s));
}

TEST_CASE("tensors of any shape and strides come back from an .npy file") {
  const support::TempDir dir;
  for (const Shape& shape : std::vector<Shape>{{}, {0}, {3, 0}, {5}, {2, 3}, {2, 3, 4, 5}}) {
    auto x = Tensor<Cpu<double>>::normal(shape, Rng(1));
    if (shape.rank() >= 2) x = x.transposed();
    write_npy(dir / "x.npy", x);
    const auto back = read_npy<Cpu<double>>(dir / "x.npy");
    CHECK(back.shape() == x.shape());
    CHECK(distance(back, x) == 0);
  }
}

TEST_CASE("labels come back from an .npy file") {
  const support::TempDir dir;
  write_npy(dir / "x.npy", Tokens{1, 0, -7});
  CHECK(read_npy_values<Token>(dir / "x.npy") == Tokens{1, 0, -7});
  CHECK_ERROR(read_npy_values<bool>(dir / "x.npy"), "element 2 is -7");
  write_npy(dir / "x.npy", std::vector<double>{1, 0});
  CHECK(read_npy_values<bool>(dir / "x.npy") == std::vector{true, false});
}

TEST_CASE("an .npy file may have any number type, byte order, storage order and version") {
  CHECK(distance(tensor_in(npy("|b1", "(2,)", "\1\0"s)), {1, 0}) == 0);
  CHECK(distance(tensor_in(npy("|i1", "(1,)", "\xff")), {-1}) == 0);
  CHECK(distance(tensor_in(npy("<u2", "(1,)", "\1\xff")), {65281}) == 0);
  CHECK(distance(tensor_in(npy(">i2", "(1,)", "\1\xff")), {511}) == 0);
  CHECK(distance(tensor_in(npy("<f2", "(1,)", "\0\xbe"s)), {-1.5}) == 0);
  CHECK(distance(tensor_in(npy(">f8", "()", "\x40\4\0\0\0\0\0\0"s)), {2.5}) == 0);
  CHECK(tokens_in(npy("<i8", "(1L, 1L)", "\xfe\xff\xff\xff\xff\xff\xff\xff")) == Tokens{-2});
  CHECK(tokens_in(npy("<f2", "(1,)", "\0\x42"s)) == Tokens{3});

  const std::string by_columns = R"({"shape":(2,1,3),"fortran_order":True,"descr":"u1"})";
  CHECK(distance(tensor_in(npy(by_columns, "\1\4\2\5\3\6")), {1, 2, 3, 4, 5, 6}) == 0);
  const std::string version_2 = npy("|u1", "(1,)", "\7").insert(10, 2, '\0').replace(6, 1, "\2");
  CHECK(distance(tensor_in(version_2), {7}) == 0);
}

TEST_CASE("a bad .npy file is named, with its fault") {
  CHECK_ERROR(tensor_in("1,2,3\n"), "x.npy: not an .npy file");
  CHECK_ERROR(tensor_in("PK\3\4"), ".npz");
  CHECK_ERROR(tensor_in(npy("<f4", "(2,)", "1234")), "takes 8 bytes, but 4 follow");
  CHECK_ERROR(tensor_in(npy("<f4", "(-1,)", "")), "x.npy");
  CHECK_ERROR(tensor_in(npy("<f4", "(4611686018427387904,)", "")), "x.npy");
  CHECK_ERROR(tensor_in(npy("|u1", "(1, 1, 1, 1, 1, 1, 1)", "1")), "7 axes");
  CHECK_ERROR(tensor_in(npy("|O", "(1,)", "")), "its type, |O,");
  CHECK_ERROR(tensor_in(npy("{'descr': [('a', '<f4')]}", "")), "named fields");
  CHECK_ERROR(tensor_in(npy(">f8", "()", "\x7f\0\0\0\0\0\0\0"s)), "32-bit float cannot hold");
  CHECK_ERROR(tokens_in(npy("<f2", "(2,)", "\0\0\0\xbe"s)), "element 1 is -1.5");
  CHECK_ERROR(tokens_in(npy("<u4", "(1,)", "\0\0\0\x80"s)), "32-bit integer cannot hold");
  CHECK_ERROR(read_npy("no/such.npy"), "no/such.npy");

  const std::string whole = npy("<u2", "(1, 2)", "abcd");
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK_ERROR(tensor_in(whole.substr(0, size)), "x.npy: ");
}
