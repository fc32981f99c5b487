# In a project of your own, begin with: tgraph_aot = find_program('tgraph-aot')
model = generator(tgraph_aot, output: ['@BASENAME@.o', '@BASENAME@.h'],
                  arguments: ['@INPUT@', '-o', '@OUTPUT0@', '@EXTRA_ARGS@'])

effect = model.process('effect.tg', extra_args: ['--state=recent=next_recent',
                                                 '--state=line=next_line', '--flush-denormals'])
audio_example = executable('audio', 'audio.c', effect, dependencies: dependency('sndfile'))
