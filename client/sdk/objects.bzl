"""Lets a shared library hold all of its libraries' code, although nothing in it calls them."""

def _objects_impl(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    return [DefaultInfo(files = depset([
        file
        for linker_input in merged.linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
        for file in library.pic_objects
    ]))]

objects = rule(
    implementation = _objects_impl,
    doc = "The object files of `deps`, and of all that they depend on.",
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)
