import { readJsonValue } from '../flags/arguments.js'
import { checkOptions, explain, fileOption, ttlOption } from '../flags/options.js'
import type { Define } from '../program.js'
import { type PutFlags, writeOne } from './put.js'

export const define: Define = (command, context) => {
  explain(command, 'put a record under a fresh TID', [`create com.example.note '{"text":"hi"}'`])
    .argument('<collection>')
    .argument('[json]', 'the record; otherwise --file or standard input')
  checkOptions(ttlOption(fileOption(command))).action(
    async (collection: string, value: string | undefined, flags: PutFlags) => {
      await writeOne(context, flags, {
        action: 'create',
        collection,
        record: await readJsonValue(context, value, flags.file),
      })
    },
  )
}
