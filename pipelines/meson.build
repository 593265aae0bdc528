executable('send-frames', 'send-frames.c')

swing = static_library('swing', 'swing.c', dependencies: [gst_dep, gst_controller_dep])
foreach name : ['turntable', 'focus-sweep']
  executable(name, name + '.c', link_with: swing, dependencies: [gst_dep, gst_controller_dep])
endforeach

gtk_dep = dependency('gtk+-3.0', version: '>= 3.24', include_type: 'system',
  required: get_option('viewer'))
if gtk_dep.found()
  subdir('viewer')
endif
