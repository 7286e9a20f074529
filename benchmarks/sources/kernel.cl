kernel void waves(global const float *in, global float *out, global int *positive) {
  size_t at = get_global_id(0);
  float x = in[at] + VARIANT;
  float y = sin(x) * exp(-x * x) + pow(fabs(x), 1.5f) + log(1 + sqrt(x * x));
  out[at] = clamp(y, -1.0f, 1.0f) + atan2(y, x);
  if (y > 0)
    atomic_inc(positive);
}
