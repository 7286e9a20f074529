float math_sqrt(float x);
float math_sin_turns(float turns);
float math_fast_length(float x, float y);

/* Shared by the sources, and made internal once they are linked. */
extern const unsigned sine_steps;
extern const float sine_table[];
