common_sources = [
  'exec/imgexec.c',
  'formats/cfl.c',
  'formats/dense.c',
  'formats/encoding.c',
  'formats/fileio.c',
  'formats/gstimgfile.c',
  'formats/gstimgwriter.c',
  'formats/npy.c',
  'formats/sidecar.c',
  'formats/walk.c',
  'gstimgacquisition.c',
  'gstimgacquisitionparse.c',
  'gstimgacquisitionprobe.c',
  'gstimgacquisitiontransmits.c',
  'gstimgarray.c',
  'gstimgblock.c',
  'gstimgcounters.c',
  'gstimgdevice.c',
  'gstimgengine.c',
  'gstimgerror.c',
  'gstimgframes.c',
  'gstimggpu.c',
  'gstimghost.c',
  'gstimginfo.c',
  'gstimgjson.c',
  'gstimgmemory.c',
  'gstimgnegotiate.c',
  'gstimgparser.c',
  'gstimgreaper.c',
  'gstimgscan.c',
  'gstimgsettings.c',
  'gstimgsource.c',
  'gstimgtiming.c',
  'gstimgview.c',
  'transform/buffers.c',
  'transform/caps.c',
  'transform/element.c',
]
common_deps = [gst_dep, gst_base_dep, gst_video_dep, json_dep, math_dep]
common_private_deps = [openmp_dep]
if have_cuda
  common_sources += ['cuda/gstimgcuda.c', 'cuda/gstimgcudaframes.c']
  common_private_deps += [cuda_dep, gst_cuda_dep]
else
  common_sources += 'cuda/gstimgnocuda.c'
endif

common_lib = shared_library('gstcudaimaging', common_sources,
  include_directories: root_inc,
  dependencies: common_deps + common_private_deps,
  link_args: private_link_args,
  version: meson.project_version(),
  install: true)
common_dep = declare_dependency(link_with: common_lib, include_directories: root_inc,
  dependencies: common_deps)
