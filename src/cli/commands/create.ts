import { readJsonValue } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { checkOptions, fileOption, ttlOption } from '../flags/writes.js'
import type { Define } from '../runtime/context.js'
import { type PutFlags, writeOne } from './put.js'

export const define: Define = (command, context) => {
  describeCommand(command, 'put a record under a fresh TID', [`create com.example.note '{"text":"hi"}'`])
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
