arrayio_plugin = shared_module('gstarrayio',
  run_command('sh', '-c', 'find . -name "*.c" | sort', check: true).stdout().split(),
  dependencies: [common_dep, openmp_dep, dependency('hdf5', language: 'c'), dependency('zlib')],
  c_args: ['-fno-math-errno'],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_dir)
