import { RepobaseError } from '../../base/errors.js'
import { spansAround } from '../../base/key-order.js'
import { counted } from '../../base/wording.js'
import type { Kv } from '../../kv/kv.js'
import { OWN_PREFIX } from '../../repo/keys.js'
import { basisOf, checkBasis } from '../../repo/write/basis.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import type { Define } from '../runtime/context.js'
import { locate, locateAll } from '../runtime/locations.js'
import { useStore } from '../runtime/stores.js'

type Row = { namespace: string; keys: number; tenant: string | null }

export const define: Define = (command, context) => {
  const { out } = context
  describeCommand(command, 'list the namespaces of the store, or drop one', [
    'namespaces',
    'namespaces drop scratch --yes',
  ]).action(async () => {
    const rows: Row[] = []
    for (const store of await locateAll(context)) {
      await useStore(context, store, 'read', async (kv) => {
        for (const namespace of await kv.namespaces()) rows.push(await rowOf(namespace))
      })
    }
    const { tenant } = context.flags
    const shown = rows.filter((row) => tenant === undefined || row.tenant === tenant)
    const tenants = shown.some((row) => row.tenant) ? (['tenant'] as const) : []
    out.all({ columns: ['namespace', 'keys', ...tenants], empty: 'No namespace holds a key.' }, shown)
  })

  const drop = describeCommand(command.command('drop'), 'remove a namespace with its history, for good', [
    'namespaces drop scratch --yes',
  ]).argument('<name>')
  changeOptions(drop).action(async (name: string, { dryRun, yes }: ChangeFlags) => {
    const row = await useStore(
      context,
      await locate(context, name),
      dryRun ? 'read' : 'write',
      async (kv) => {
        if ((await kv.measure()).count === 0) {
          throw new RepobaseError(
            'not_found',
            `there is no namespace ${name}; "repobase namespaces" lists them`,
          )
        }
        const basis = dryRun || yes ? undefined : await kv.read((view) => basisOf(view.pages()))
        const row = await rowOf(kv)
        if (dryRun) return row
        if (!yes) {
          await context.confirm(`drop the namespace ${name} and its ${counted(row.keys, 'key')} for good`)
        }
        await kv.write(async (transaction) => {
          if (basis !== undefined) checkBasis(basis, await basisOf(transaction.pages()))
          await transaction.clear()
        })
        return row
      },
    )
    out.one(
      { columns: ['namespace', 'keys'] },
      row,
      `${dryRun ? 'Would drop' : 'Dropped'} ${name} and its ${counted(row.keys, 'key')}.`,
    )
  })
}

/** Counts the keys that `kv scan` shows. */
async function rowOf(kv: Kv): Promise<Row> {
  let keys = 0
  for (const span of spansAround({ from: '' }, OWN_PREFIX)) keys += (await kv.measure(span)).count
  return { namespace: kv.name, keys, tenant: kv.tenant ?? null }
}
