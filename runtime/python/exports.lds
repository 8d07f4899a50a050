/* Hides the C++ library inside, which must not meet PyTorch's own. */
{
  global: PyInit_libingot;
  local: *;
};
