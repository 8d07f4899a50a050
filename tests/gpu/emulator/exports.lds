{
  global: cu[A-Z]*; cublasLt*;
  local: *;
};
