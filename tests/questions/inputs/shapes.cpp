extern "C" int printf(const char *, ...);

namespace geo {
struct Shape {
  virtual int area() const;
  int area(int scale);
  bool operator<(const Shape &) const;
};

static int table[] = {1, 2, 3, 4, 5};
static int look(int i) { return table[i]; }
template <class T> T twice(T x) { return x + x; }

int Shape::area() const { return look(2); }
int Shape::area(int scale) { return twice(scale) + (*this < *this); }
} // namespace geo

int main() {
  geo::Shape shape;
  printf("area %d\n", shape.area());
}
