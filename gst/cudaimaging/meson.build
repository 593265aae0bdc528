# Not libgstcudaimaging.so, which is the common library.
cudaimaging_plugin = shared_module('cudaimaging',
  run_command('sh', '-c', 'find . -name "*.c" | sort', check: true).stdout().split(),
  dependencies: [common_dep, kernels_dep, dependency('libpng')],
  gnu_symbol_visibility: 'hidden',
  link_args: private_link_args,
  link_language: 'c',
  install: true,
  install_dir: plugin_dir)
