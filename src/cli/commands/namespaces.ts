import { counted } from '../../base/wording.js'
import { dropNamespace, listNamespaces, type NamespaceStats } from '../../repo/raw/namespaces.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import type { Define } from '../runtime/context.js'
import { locate, locateAll } from '../runtime/locations.js'
import { useStore } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  const { out } = context
  describeCommand(command, 'list the namespaces of the store, or drop one', [
    'namespaces',
    'namespaces drop scratch --yes',
  ]).action(async () => {
    const rows: NamespaceStats[] = []
    for (const store of await locateAll(context)) {
      rows.push(...(await useStore(context, store, 'read', listNamespaces)))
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
    const confirm = ({ keys }: NamespaceStats): Promise<void> =>
      context.confirm(`drop the namespace ${name} and its ${counted(keys, 'key')} for good`)
    const row = await useStore(context, await locate(context, name), dryRun ? 'read' : 'write', (kv) =>
      dropNamespace(kv, { dryRun, confirm: yes ? undefined : confirm }),
    )
    out.one(
      { columns: ['namespace', 'keys'] },
      row,
      `${dryRun ? 'Would drop' : 'Dropped'} ${name} and its ${counted(row.keys, 'key')}.`,
    )
  })
}
