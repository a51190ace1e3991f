import { restore } from '../../repo/history/restore.js'
import { checkSameDid } from '../../repo/source.js'
import { RECORD_FORMS, recordIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { showWritten } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(command, 'bring a deleted record back from history', ['restore com.example.note hello'])
    .argument('<record...>', RECORD_FORMS)
    .action(async (words: string[]) => {
      const { collection, rkey, did } = recordIn(words)
      const { changes } = await writeRepo(context, {}, async (repo) => {
        checkSameDid(await repo.read(async ({ head }) => head.did), did, `${collection}/${rkey}`)
        return restore(repo, collection, rkey)
      })
      showWritten(context, 'Restored', changes[0])
    })
}
