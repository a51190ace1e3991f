import { RepoBase } from '../../repo/repo-base.js'
import { describeCommand } from '../flags/help.js'
import { did } from '../flags/values.js'
import type { Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'make a store and name its repo',
    ['init --did did:web:example.com'],
    'This is optional: any write makes the store, and an import brings its DID.',
  )
    .option('--did <did>', 'the account that the repo belongs to', did)
    .action(async (flags: { did?: string }) => {
      const did = await writeRepo(context, { access: 'create' }, async ({ kv }) => {
        const repo = new RepoBase(kv, flags)
        await repo.change({}, async (set) => set.establish())
        return repo.did
      })
      context.out.one(
        { columns: ['did'] },
        { did },
        did ? `This is the repo of ${did}.` : 'The store is ready.',
      )
    })
}
