viewer = executable('gst-cuda-imaging-viewer', ['main.c'],
  include_directories: root_inc,
  dependencies: [gtk_dep, gst_dep],
  install: true)
