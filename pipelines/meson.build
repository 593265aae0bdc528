executable('send-frames', 'send-frames.c')
