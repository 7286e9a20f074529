// Kinds of debug info whose records have been rearranged since LLVM 5.
namespace outer {
int shared;
template <class T, int N> struct Row { T cells[N]; virtual int size() { return N; } };
enum Sign { negative = -2, positive = 2 };
}
using outer::shared;
outer::Row<char, 3> row;
outer::Sign sign;
int next(int step) {
  static int total;
  return total += step + row.size();
}
