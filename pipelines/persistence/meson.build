# A project of its own, which needs only an installed gstcudaimaging-1.0. Copy the folder to start yours.
project('persistence', 'c', meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'buildtype=release'])

imaging = dependency('gstcudaimaging-1.0')
sources = ['element.c', 'persistence_cpu.c']
deps = [imaging]

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
if nvcc.found()
  # This holds PTX too, which the driver compiles for any card from Turing on.
  sources += custom_target(input: 'persistence.cu', output: 'kernel.o', depfile: 'kernel.d',
    command: [nvcc, '-arch=sm_75', '-Xcompiler=-fPIC', '-I', imaging.get_variable('headerdir'),
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  # With the static runtime, the plugin also loads on a machine with no CUDA.
  cc = meson.get_compiler('c')
  toolkit = import('fs').parent(nvcc.full_path()) / '..'
  deps += [cc.find_library('cudart_static', dirs: toolkit / 'lib64'), cc.find_library('stdc++')]
  add_project_arguments('-DHAVE_CUDA', language: 'c')
endif

shared_module('gstpersistence', sources,
  dependencies: deps,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--exclude-libs,ALL',
  install: true,
  install_dir: imaging.get_variable('pluginsdir'),
  install_rpath: imaging.get_variable('libdir'))
