; This module knows what is inside it.
%struct.t = type { i32, %struct.t* }

define i32 @value_of(%struct.t* %item) {
  %field = getelementptr %struct.t, %struct.t* %item, i32 0, i32 0
  %value = load i32, i32* %field
  ret i32 %value
}
