# The system's Python comes before PATH's, which may be a virtual environment's.
python = find_program(prefix / 'bin/python3', '/usr/bin/python3', 'python3', required: false)
if not python.found()
  subdir_done()
endif

# The first folder under the prefix that Python searches. Meson's own choice is one that Debian's
# Python does not.
answers = run_command(python, '-c', '''
import site, sys, sysconfig
prefix = sys.argv[1]
searched = [folder for folder in site.getsitepackages() if folder.startswith(prefix + "/lib")]
print([*searched, sysconfig.get_path("purelib", "posix_prefix", {"base": prefix})][0])
print(sys.implementation.cache_tag)
''', prefix, check: true).stdout().split('\n')
site_dir = answers[0]
cache_tag = answers[1]
package_dir = site_dir / 'gstcudaimaging'
summary('Python package', site_dir, section: 'Installs')

modules = [
  '__init__',
  '_dlpack',
  '_input',
  '_launch',
  '_native',
  '_pipeline',
  '_result',
  '_streams',
  '_values',
]
install_data('gstcudaimaging/py.typed', install_dir: package_dir)

# Uninstalling removes only what was installed, so the bytecode must not be left for Python to write.
compile = ('import py_compile as c, sys; c.compile(*sys.argv[1:], doraise=True, '
  + 'invalidation_mode=c.PycInvalidationMode.CHECKED_HASH)')
foreach name : modules
  source = 'gstcudaimaging' / name + '.py'
  install_data(source, install_dir: package_dir)
  custom_target(input: source, output: '@0@.@1@.pyc'.format(name, cache_tag),
    command: [python, '-c', compile, '@INPUT@', '@OUTPUT@'],
    install: true, install_dir: package_dir / '__pycache__')
endforeach
