// Exceptions, virtual bases, templates and atomics, with no headers to keep it small.
namespace shapes {
struct Error { int code; };
struct Shape { virtual ~Shape() = default; virtual double area() const = 0; };
struct Square : virtual Shape {
  double side = 0.1;
  unsigned sharp : 1;
  double area() const override { if (side < 0) throw Error{-1}; return side * side; }
};
enum class Unit : long { metre = -1, mile = 1609 };
}
using namespace shapes;
thread_local int calls;
template <class T, int N = 3> T sum(const T *items) {
  T total{};
  for (int i = 0; i < N; ++i) total += items[i];
  return total;
}
void observe(Shape &, Unit);
double measure(const float *sides, int *count) {
  Square square;
  square.side = sum<float, 64>(sides);
  __atomic_fetch_add(count, ++calls, __ATOMIC_SEQ_CST);
  try { observe(square, Unit::mile); } catch (const Error &error) { return error.code; }
  return [&] { return square.area(); }();
}
