// Exceptions that cross inlined frames, with destructors, arguments by value and local buffers.
extern "C" int printf(const char *, ...);

struct Noisy {
    int id;
    explicit Noisy(int id) : id(id) { printf("+%d ", id); }
    ~Noisy() { printf("-%d ", id); }
};
struct Base {
    virtual int code() const { return 1; }
};
struct Derived : Base {
    int code() const override { return 2; }
};
struct Wide {
    long words[5];
};

int fail(int n) {
    if (n % 5 == 1) throw n;
    if (n % 5 == 2) throw Derived();
    if (n % 5 == 3) throw "text";
    return n;
}

int cleans_up(int n) {
    Noisy noisy(n);
    return fail(n) + fail(n + 5);
}

int catches_some(int n) {
    Noisy noisy(100 + n);
    try {
        return cleans_up(n);
    } catch (int thrown) {
        if (thrown > 5) throw;
        return -thrown;
    }
}

long spoils_copy(Wide wide, int n) {
    for (long &word : wide.words) word += n;
    return wide.words[n % 5];
}

void adds(int *__restrict to, const int *__restrict from) {
    to[0] += from[0];
    to[1] += from[0];
}

int fills(int n) {
    char *bytes = static_cast<char *>(__builtin_alloca(n + 1));
    for (int i = 0; i <= n; i++) bytes[i] = char(i);
    return fail(bytes[n]);
}

int main() {
    Wide wide = {{1, 2, 3, 4, 5}};
    int left[2] = {1, 2}, right[2] = {3, 4};
    for (int n = 0; n < 12; n++) {
        int stage = 0;
        try {
            Noisy noisy(200 + n);
            stage = catches_some(n);
            stage += fills(n + 1);
        } catch (const Base &base) {
            printf("base %d ", base.code());
        } catch (...) {
            printf("other ");
        }
        adds(left, right);
        adds(right, left);
        printf("%d %ld %d\n", stage, spoils_copy(wide, n), left[1]);
    }
}
