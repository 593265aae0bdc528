plugin_dir = get_option('libdir') / 'gstreamer-1.0'

subdir('cudaimaging')
subdir('arrayio')
