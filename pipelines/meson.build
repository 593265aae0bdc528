executable('send-frames', 'send-frames.c')

swing = static_library('swing', 'swing.c', dependencies: [gst_dep, gst_controller_dep])
foreach name : ['turntable', 'focus-sweep']
  executable(name, name + '.c', link_with: swing, dependencies: [gst_dep, gst_controller_dep])
endforeach
