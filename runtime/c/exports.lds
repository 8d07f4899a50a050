/* Hides the C++ library inside, which must not meet the application's own. */
{
  global: ingot_*;
  local: *;
};
