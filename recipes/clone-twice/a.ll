; This module knows the struct only by name.
%struct.t = type opaque

@current = global %struct.t* null

define void @remember(%struct.t* %item) {
  store %struct.t* %item, %struct.t** @current
  ret void
}

define void @never_cloned() {
  ret void
}
