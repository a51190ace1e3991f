import { fetchUpstream } from '../../pds/pull.js'
import { rememberServers } from '../../pds/servers.js'
import { countChanges } from '../../repo/change.js'
import { type ChangeFlags, changeOptions, type SideFlags, sideOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { type NetworkFlags, networkOf, networkOptions } from '../flags/network.js'
import { showCounts } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { runImport } from '../runtime/import-flow.js'
import { announce } from '../runtime/sources.js'
import { writeRepo } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    "download an account's repo, verify it and import it",
    ['pull alice.example.com', 'pull', 'pull --theirs'],
    'Local edits survive, and later pulls remember the account and the servers. Only a deactivated account needs a login, with the password in ATP_PASSWORD.',
  ).argument('[account]', "a handle or a DID; the repo's own unless given")
  command.option('--salvage', 'take what can be proven from a repo that the server holds damaged')
  networkOptions(command).option('--no-pds', 'forget the server that an earlier --pds named')
  changeOptions(sideOptions(command)).action(
    async (
      account: string | undefined,
      flags: NetworkFlags & SideFlags & ChangeFlags & { salvage?: boolean },
    ) => {
      // No store is made until there is something to put in it.
      const { did, rev, servers, source } = await writeRepo(
        context,
        { access: 'load', dryRun: true },
        (repo) =>
          fetchUpstream(repo, {
            ...networkOf(context, flags),
            account,
            replace: flags.replace,
            salvage: flags.salvage,
            password: context.env('ATP_PASSWORD'),
          }),
      )
      if (source) await announce(context, source)
      const counts = await writeRepo(context, { ...flags, access: 'load' }, async (repo) => {
        const counts = source
          ? await runImport(context, repo, source, flags, `pull ${did}`)
          : countChanges([])
        if (!flags.dryRun) await rememberServers(repo, servers)
        return counts
      })
      showCounts(context, counts, source ? `Pulled ${did}` : `Already at rev ${rev}`, {
        did,
        rev,
        downloaded: source !== undefined,
      })
    },
  )
}
