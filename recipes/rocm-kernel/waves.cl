// Samples a damped wave. sin, exp and get_global_id all come from the device libraries.
kernel void waves(global float *samples, float step) {
  size_t index = get_global_id(0);
  float time = index * step;
  samples[index] = sin(time) * exp(-time);
}
