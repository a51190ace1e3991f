import { importEach } from '../../repo/many/import-each.js'
import type { ChangeFlags, SideFlags } from '../flags/changes.js'
import type { SourceFlags } from '../flags/source.js'
import type { Context } from '../runtime/context.js'
import { announce } from '../runtime/sources.js'
import { runIntake } from './intake.js'
import { sourcesAt } from './repos.js'

type Flags = SourceFlags & SideFlags & ChangeFlags & { sourceNamespace?: string }

export function importMany(context: Context, locations: string[], flags: Flags): Promise<void> {
  const sources = sourcesAt(context, locations, flags, flags.sourceNamespace)
  return runIntake(context, flags, {
    flag: '--each',
    access: 'create',
    verb: 'Imported',
    run: (kv, options) =>
      importEach(kv, sources, { ...options, onOpen: (source) => announce(context, source) }),
  })
}
