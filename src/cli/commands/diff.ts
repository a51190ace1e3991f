import { RepobaseError } from '../../base/errors.js'
import { diff } from '../../inspect/diff.js'
import type { Difference } from '../../repo/change.js'
import { splitKey } from '../../repo/keys.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { showDifferences } from '../output/differences.js'
import type { Listing } from '../output/layout.js'
import type { Output } from '../output/output.js'
import type { Define } from '../runtime/context.js'
import { readSource } from '../runtime/sources.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'compare two snapshots, or one with the store',
    ['diff alice.car', 'diff old.car new.car --stat', 'diff fixtures.ndjson --exit-code'],
    'A record that B lacks is "missing", unless a tombstone or a complete CAR proves it deleted.',
  )
    .argument('<a>', 'the old side: a snapshot, a folder or a store')
    .argument('[b]', 'the new side; --db unless given')
    .option('--stat', 'only count the differences of each collection')
    .option('--exit-code', 'exit 1 if there are differences')
  sourceOptions(command).action(
    async (a: string, b: string | undefined, flags: SourceFlags & { stat?: boolean; exitCode?: boolean }) => {
      const { out } = context
      if (a === '-' && b === '-') throw new RepobaseError('usage', 'only one side can be standard input')
      const options = { ...flags, lazy: true }
      const listing = flags.stat ? statistics(out) : showDifferences(out)
      let differs = false
      await readSource(context, a, options, (before) =>
        readSource(context, b, b === undefined ? { ...options, from: undefined } : options, async (after) => {
          for await (const page of diff(before, after)) {
            differs = true
            if (flags.exitCode) context.status = 1
            listing.add(page)
          }
        }),
      )
      if (!differs && out.isForPerson) out.note('No differences.')
      else listing.end()
    },
  )
}

function statistics(out: Output): Listing<Difference> {
  const rows: ({ collection: string } & Record<Difference['action'], number>)[] = []
  return {
    add(page) {
      for (const { key, action } of page) {
        const { collection } = splitKey(key)!
        if (rows.at(-1)?.collection !== collection) {
          rows.push({ collection, create: 0, update: 0, delete: 0, missing: 0 })
        }
        rows[rows.length - 1][action]++
      }
      return true
    },
    end: () => out.all({ columns: ['collection', 'create', 'update', 'delete', 'missing'] }, rows),
  }
}
