"""Parses common headers once. That saves two thirds of the time of the compiler and clang-tidy."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@conda//:env.bzl", "PREFIX")

def _precompiled_header_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            preprocessor_defines = deps.compilation_context.defines,
            use_pic = True,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.attr.copts,
        ),
    )
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    ours = [library[CcInfo].compilation_context for library in ctx.attr.libraries]
    sources = [ctx.file._abi] + ctx.files.srcs + [
        header
        for library in ours
        for header in library.direct_public_headers
    ]
    join = [PREFIX + "/bin/python", "-IS", ctx.file._join.path, ctx.bin_dir.path] + [source.path for source in sources]

    # Through a pipe, because Clang would record the path of a file, which lies in a sandbox.
    # A later #include of one of our headers finds its guard defined, and reads no further.
    ctx.actions.run_shell(
        command = 'set -o pipefail; %s | "$@"' % " ".join(join),
        arguments = [toolchain.compiler_executable] + flags + [
            "-fpch-instantiate-templates",
            "-Xclang=-fno-pch-timestamp",
            "-xc++-header",
            "-",
            "-o",
            output.path,
        ],
        inputs = depset(sources + [ctx.file._join], transitive = [toolchain.all_files] + [library.headers for library in ours]),
        outputs = [output],
        mnemonic = "Precompile",
        use_default_shell_env = True,
    )
    own = CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset([output])))
    return [DefaultInfo(files = depset([output])), cc_common.merge_cc_infos(cc_infos = [own, deps])]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    doc = "`srcs` and the headers of our `libraries`, in order. Only `deps` reach the linker.",
    attrs = {
        "srcs": attr.label_list(allow_files = [".h"]),
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "libraries": attr.label_list(providers = [CcInfo]),
        "_join": attr.label(default = "join_headers.py", allow_single_file = True),
        "_abi": attr.label(default = "//tools/toolchain:prebuilt_abi.h", allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
