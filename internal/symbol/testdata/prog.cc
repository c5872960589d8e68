#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

volatile int sink;

namespace shapes {
namespace {
struct Counter {
  volatile int total = 0;
  __attribute__((always_inline)) void add(int n) { sink = total = total + n; }
};
}  // namespace

template <typename T> struct Box {
  T value;
  __attribute__((always_inline)) T twice() const volatile { return value * 2 + value / 3; }
};

__attribute__((noinline)) int measure(int n) {
  Counter counter;
  volatile Box<long> box{n};
  auto step = [&](int i) __attribute__((always_inline)) { sink = i * n; };
  for (int i = 0; i < n; i++) {
    step(i);
    counter.add(box.twice());
  }
  return counter.total;
}
}  // namespace shapes

int unused(int n) { return shapes::measure(n) * 3; }

int main(int argc, char **argv) {
  std::vector<std::string> words(argv, argv + argc);
  std::stable_sort(words.begin(), words.end(), [](auto &a, auto &b) { return a.size() < b.size(); });
  std::map<std::string, std::vector<int>> index;
  for (auto &word : words) index[word.substr(0, 3)].push_back(shapes::measure(word.size()));
  std::printf("%zu\n", index.size());
}
