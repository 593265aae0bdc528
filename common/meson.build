common_sources = run_command('sh', '-c', 'find . -name "*.c" -not -path "./cuda/*" | sort', check: true).stdout().split()
common_deps = [gst_dep, gst_base_dep, gst_video_dep, json_dep, math_dep]
common_private_deps = [openmp_dep]
if have_cuda
  common_sources += run_command('sh', '-c', 'ls cuda/gstimgcuda.c 2>/dev/null; true', check: true).stdout().split()
  common_private_deps += [cuda_dep, gst_cuda_dep]
else
  common_sources += run_command('sh', '-c', 'ls cuda/gstimgnocuda.c 2>/dev/null; true', check: true).stdout().split()
endif

common_lib = shared_library('gstcudaimaging', common_sources,
  include_directories: root_inc,
  dependencies: common_deps + common_private_deps,
  link_args: private_link_args,
  version: meson.project_version(),
  install: true)
common_dep = declare_dependency(link_with: common_lib, include_directories: root_inc,
  dependencies: common_deps)
