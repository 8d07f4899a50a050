"""The build flags that choose which processors a program is built for."""

visibility("//rules/...")

FlagInfo = provider(doc = "A build setting.", fields = {"value": "its value"})

_CUDA_ARCHS = str(Label("//rules:cuda_archs"))
_CUDA_ENV = str(Label("//rules/private:cuda_env"))

def _setting_impl(ctx):
    return [FlagInfo(value = ctx.build_setting_value)]

list_flag = rule(implementation = _setting_impl, build_setting = config.string_list(flag = True))

def chosen_cuda_archs(flag, attribute):
    """The flag, if it is set, takes the attribute's place."""
    return [] if flag == ["none"] else flag or attribute

def _detect_cuda_impl(settings, attr):
    uses_cuda = chosen_cuda_archs(settings[_CUDA_ARCHS], attr.cuda_archs)
    return {_CUDA_ENV: Label("//third_party:cuda_env" if uses_cuda else ":no_env")}

# A macro cannot see through a select(), and a plain dependency would install
# CUDA for every model.
detect_cuda = transition(implementation = _detect_cuda_impl, inputs = [_CUDA_ARCHS], outputs = [_CUDA_ENV])
