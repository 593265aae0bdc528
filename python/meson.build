# The system's Python comes before PATH's, which may be a virtual environment's.
python = find_program(prefix / 'bin/python3', '/usr/bin/python3', 'python3', required: false)
if python.found()
  # The first folder under the prefix that Python searches. Meson's own choice is one that Debian's
  # Python does not.
  site_dir = run_command(python, '-c', '''
import site, sys, sysconfig
prefix = sys.argv[1]
searched = [folder for folder in site.getsitepackages() if folder.startswith(prefix + "/lib")]
print([*searched, sysconfig.get_path("purelib", "posix_prefix", {"base": prefix})][0])
''', prefix, check: true).stdout().strip()
  install_subdir('gstcudaimaging', install_dir: site_dir, exclude_directories: '__pycache__')
  summary('Python package', site_dir, section: 'Installs')
endif
