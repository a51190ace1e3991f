import { importEach } from '../../repo/many/import-each.js'
import type { NamedSource } from '../../repo/many/outcomes.js'
import { listRepos } from '../../repo/many/store-repos.js'
import type { ChangeFlags, SideFlags } from '../flags/changes.js'
import type { SourceFlags } from '../flags/source.js'
import type { Context } from '../runtime/context.js'
import { announce } from '../runtime/sources.js'
import { runIntake } from './intake.js'
import { openIfStore, sourcesAt } from './repos.js'

type Flags = SourceFlags & SideFlags & ChangeFlags & { sourceNamespace?: string }

export async function importMany(context: Context, locations: string[], flags: Flags): Promise<void> {
  const sources: NamedSource[] = []
  for (const location of new Set(locations)) {
    for (const namespace of await namespacesAt(context, location, flags)) {
      sources.push(...sourcesAt(context, [location], flags, namespace))
    }
  }
  return runIntake(context, flags, {
    flag: '--each',
    access: 'create',
    verb: 'Imported',
    run: (kv, options) =>
      importEach(kv, sources, { ...options, onOpen: (source) => announce(context, source) }),
  })
}

/** Those of a store's repos. Anything else is read once, which also names what is wrong with it. */
async function namespacesAt(
  context: Context,
  location: string,
  flags: Flags,
): Promise<(string | undefined)[]> {
  if (flags.sourceNamespace !== undefined || location === '-') return [flags.sourceNamespace]
  const options = { tenant: context.flags.tenant }
  const kv = await openIfStore(context, { location, options }).catch(() => undefined)
  const repos = kv ? await listRepos(kv).finally(() => kv.close()) : []
  return repos.length > 0 ? repos.map(({ name }) => name) : [undefined]
}
