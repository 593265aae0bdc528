kernel_sources = [
  'beamform/grid.c',
  'beamform/plan.c',
  'beamform/traces.c',
  'beamform/waves.c',
  'coil/kspace.c',
  'compress/compress.c',
  'compress/matrix.c',
  'doppler/filter.c',
  'doppler/history.c',
  'fft/fft.c',
  'maps/maps.c',
  'propagate/propagate.c',
  'render/plan.c',
  'sense/sense.c',
  'slm/slm.c',
  'srad/srad.c',
  'wrp/factors.c',
  'wrp/layout.c',
  'wrp/occlusion.c',
  'wrp/wrp.c',
]
kernel_deps = [math_dep, openmp_dep, dependency('threads'), dependency('dl')]
if have_cpu
  kernel_sources += [
    'beamform/beamform_cpu.c',
    'beamform/traces_cpu.c',
    'coil/coil_cpu.c',
    'compress/compress_cpu.c',
    'crop/crop_cpu.c',
    'doppler/doppler_cpu.c',
    'eigen/eigen_cpu.c',
    'fft/pass_cpu.c',
    'fft/plan_cpu.c',
    'fft/tile_cpu.c',
    'maps/maps_cpu.c',
    'maps/subspace_cpu.c',
    'propagate/propagate_cpu.c',
    'render/render_cpu.c',
    'sense/normal_cpu.c',
    'sense/solver_cpu.c',
    'slm/slm_cpu.c',
    'srad/convert_cpu.c',
    'srad/dpad_cpu.c',
    'srad/srad_cpu.c',
    'srad/video_cpu.c',
    'wrp/occlusion_cpu.c',
    'wrp/record_cpu.c',
    'wrp/sort_cpu.c',
    'wrp/tally_cpu.c',
  ]
  kernel_deps += [dependency('fftw3f'), dependency('lapacke')]
endif
if have_cuda
  kernel_sources += ['fft/plan_cuda.c', 'fft/planner_cuda.c']
  cuda_sources = [
    'beamform/batch.cu',
    'beamform/batchpack.cu',
    'beamform/batchsum.cu',
    'beamform/beamform.cu',
    'beamform/traces.cu',
    'coil/coil.cu',
    'coil/planes.cu',
    'coil/rows.cu',
    'compress/compress.cu',
    'crop/crop.cu',
    'doppler/doppler.cu',
    'eigen/eigen.cu',
    'fft/chirp.cu',
    'fft/pass.cu',
    'fft/stages.cu',
    'maps/maps.cu',
    'maps/subspace.cu',
    'propagate/propagate.cu',
    'render/render_cuda.cu',
    'sense/library.cu',
    'sense/solver.cu',
    'sense/sweeps.cu',
    'slm/slm.cu',
    'srad/convert.cu',
    'srad/dpad.cu',
    'srad/image.cu',
    'srad/median.cu',
    'srad/roi.cu',
    'srad/srad.cu',
    'srad/variance.cu',
    'srad/video.cu',
    'srad/volume.cu',
    'wrp/occlusion.cu',
    'wrp/record.cu',
    'wrp/sort.cu',
    'wrp/tally.cu',
  ]
  # Meson 1.0's own CUDA rule does not rebuild a file when its headers change.
  foreach source : cuda_sources
    object = source.underscorify() + '.o'
    kernel_sources += custom_target(object, input: source, output: object, depfile: object + '.d',
      command: nvcc_command)
  endforeach
  kernel_deps += cuda_dep
endif

# Loops only vectorise if libm may leave errno alone and comparisons may not trap. Neither flag
# reorders arithmetic, or assumes that values are finite.
kernels_lib = static_library('imgkernels', kernel_sources,
  c_args: ['-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast'],
  include_directories: root_inc,
  dependencies: kernel_deps,
  pic: true)
kernels_dep = declare_dependency(link_with: kernels_lib, dependencies: kernel_deps)
