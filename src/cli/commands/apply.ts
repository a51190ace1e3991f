import { counted } from '../../base/wording.js'
import { readWrites } from '../../formats/writes/reader.js'
import { Batch } from '../../repo/write/batch.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { type CheckFlags, checkOptions, checksOf } from '../flags/writes.js'
import { runChange, showCounts } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'make a batch of writes, all or none',
    ['apply fixtures.ndjson', 'apply - --dry-run < writes.json'],
    'Each line is {action, collection, rkey, record}, with an optional ifVersion, ifCid, ifAbsent or ttl. The action is put, create, update, patch or delete. The body of an applyWrites call works too.',
  ).argument('<file>', 'the writes, or - for standard input')
  changeOptions(checkOptions(command), false).action(
    async (file: string, flags: CheckFlags & ChangeFlags) => {
      const batch = new Batch(readWrites(...(await context.read(file))), await checksOf(flags))
      const summary = await writeRepo(context, { ...flags, access: 'create' }, (repo) =>
        runChange(context, flags, { counts: true }, (run) => repo.apply(batch, run)),
      )
      showCounts(context, summary, `Applied ${counted(batch.steps.length, 'write')}`)
    },
  )
}
