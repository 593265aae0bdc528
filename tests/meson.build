fs = import('fs')
test_support = static_library('imgtest', ['support/checklist.c', 'support/imgtest.c'],
  c_args: '-DDEFAULT_SAMPLE_DATA="@0@"'.format(meson.project_source_root() / '../shared/data'),
  dependencies: [common_dep, gst_check_dep])
test_dep = declare_dependency(link_with: test_support,
  dependencies: [common_dep, gst_check_dep, gst_controller_dep])
plugins = [cudaimaging_plugin, arrayio_plugin, typefind_plugin, persistence_plugin] + format_plugins

executable('time-pipeline', 'bench/time-pipeline.c', dependencies: common_dep)
executable('property-table', 'manual/property-table.c', dependencies: common_dep)

test_env = {
  'BUILD': meson.project_build_root(),
  'GST_PLUGIN_PATH': meson.project_build_root() / 'gst',
  'GST_REGISTRY': meson.current_build_dir() / 'registry.bin',
  'G_DEBUG': 'fatal-criticals',
  'CK_FORK': 'no',
  'OMP_WAIT_POLICY': 'passive',
}
backends = (have_cpu ? ['cpu'] : []) + (have_cuda ? ['cuda'] : [])

# Each C file in these folders is a program of gst-check tests.
in_test_folders = ['-regextype', 'egrep', '-regex', './(apps|elements|formats|kernels|libs)/[^/]*']
only_on_cpu = ['eigen', 'fftw']
foreach file : run_command(list_files, in_test_folders, '-name', '*.c', check: true).stdout().split()
  name = fs.stem(file)
  is_numerical = file.startswith('kernels') or name.startswith('cuda') or name.startswith('srad')
  kinds = ['check'] + (is_numerical ? ['numerics'] : [])
  if have_cpu or name not in only_on_cpu
    program = executable(name, file, dependencies: [test_dep, file.startswith('kernels') ? kernels_dep : []])
    foreach backend : name in only_on_cpu ? ['cpu'] : backends
      test(name + '-' + backend, program, suite: [backend] + kinds, depends: plugins, timeout: 300,
        env: test_env + {'GST_IMG_BACKEND': backend})
    endforeach
  endif
endforeach

# It finds the GPU if there is one.
test('embed', embed_example, suite: backends + 'check', depends: plugins, env: test_env)

stress_program = executable('stress-elements',
  ['stress/feeder.c', 'stress/jitter.c', 'stress/limits.c', 'stress/main.c', 'stress/run.c',
    'stress/scenarios.c', 'stress/subjects.c', 'stress/usage.c'],
  dependencies: [common_dep, dependency('dl')])
# Freed blocks in GLib's and glibc's caches would count as held.
exact_heap = {'G_SLICE': 'always-malloc', 'GLIBC_TUNABLES': 'glibc.malloc.tcache_count=0'}
foreach backend : backends
  # On the GPU it runs alone, since it judges by the card's free memory.
  test('stress-' + backend, stress_program, suite: [backend, 'check'], depends: plugins, timeout: 600,
    is_parallel: backend == 'cpu',
    env: test_env + exact_heap + {'GST_IMG_BACKEND': backend})
endforeach

if have_cuda
  toolkit = fs.parent(find_program('nvcc').full_path()) / '..'
  cupti_dep = cc.find_library('cupti', dirs: [toolkit / 'lib64', toolkit / 'extras/CUPTI/lib64'],
    required: false, disabler: true)
  cupti_args = ['-isystem', toolkit / 'extras/CUPTI/include']
  executable('time-latency', 'bench/time-latency.c', c_args: cupti_args,
    dependencies: [common_dep, gst_app_dep, cuda_dep, cupti_dep])
  foreach name : ['decoding', 'embedding', 'frames', 'sharing']
    program = executable(name, 'libs/gpu' / name + '.c',
      c_args: cupti_args,
      dependencies: [test_dep, gst_app_dep, gst_cuda_dep, cuda_dep, cupti_dep])
    test(name + '-cuda', program, suite: ['cuda', 'check'], depends: plugins, timeout: 300,
      env: test_env + exact_heap + {'GST_IMG_BACKEND': 'cuda'})
  endforeach
endif

# Each Python file runs once for each back end. Python is looked up when the tests run, so that a
# virtual environment can supply it. .ci/run calls the installation's test by itself.
env_program = find_program('env')
left_out = ['install'] + (gtk_dep.found() ? [] : ['viewer'])
foreach file : run_command(list_files, '-name', 'test_*.py', check: true).stdout().split()
  name = fs.stem(file).substring(5)
  kinds = name in ['bench', 'lines', 'viewer'] ? ['manual'] : ['compare']
  foreach backend : name in left_out ? [] : backends
    test('compare-' + name + '-' + backend, env_program,
      args: ['python3', '-m', 'pytest', '-q', '-rs', 'tests' / file],
      workdir: meson.project_source_root(),
      suite: [backend] + kinds + (file.startswith('formats') ? ['parsing'] : []),
      priority: name == 'lines' ? 1 : 0,
      depends: plugins,
      timeout: 600, env: test_env + {'GST_IMG_BACKEND': backend})
  endforeach
endforeach
