import { RepobaseError } from '../../base/errors.js'
import { counted, grouped } from '../../base/wording.js'
import type { PushPlan } from '../../pds/push/plan.js'
import { push } from '../../pds/push/push.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { type NetworkFlags, networkOf, networkOptions } from '../flags/network.js'
import { DIFFERENCES, rowOfCids } from '../output/differences.js'
import { COUNTS, countsIn, showCounts } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    "send the local edits to the account's PDS",
    ['push --dry-run', 'push --yes'],
    "It shows its plan first, and resumes if it was interrupted. The password comes from ATP_PASSWORD or a prompt, and goes only to the account's own PDS.",
  )
  networkOptions(command).option('--no-validate', 'apply no schemas, and tell the PDS to apply none')
  changeOptions(command).action(async (flags: NetworkFlags & ChangeFlags & { validate: boolean }) => {
    const { out } = context
    const { dryRun, yes, validate } = flags
    let planned = false
    const summary = await writeRepo(context, flags, (repo) =>
      push(repo, {
        ...networkOf(context, flags),
        dryRun,
        validate,
        password: (server) => askPassword(context, server),
        onPlan(plan, server) {
          planned = true
          if (dryRun) showWrites(context, plan)
          out.note(describePlan(plan, server))
        },
        confirm: yes
          ? undefined
          : ({ writes }, server) => context.confirm(`send ${counted(writes.length, 'write')} to ${server}`),
      }),
    )
    if (summary.scratch > 0) {
      out.note(`Left out ${counted(summary.scratch, 'record')} with a TTL; such records stay local.`)
    }
    if (!dryRun || !planned) showCounts(context, summary, planned ? 'Pushed' : 'No local edits')
  })
}

async function askPassword(context: Context, server: string): Promise<string> {
  const password =
    context.env('ATP_PASSWORD') ??
    (context.canAsk ? await context.shell.ask(`App password for ${server}: `, true) : undefined)
  if (password) return password
  throw new RepobaseError('usage', 'a push needs a password, best an app password; set ATP_PASSWORD')
}

function showWrites({ out }: Context, plan: PushPlan): void {
  const changes = plan.writes.map(({ action, entry, base, cid }) => rowOfCids(action, entry.key, base, cid))
  if (out.format !== 'json') return out.all({ ...DIFFERENCES, empty: 'Nothing to send.' }, changes)
  const { points, conflicts, refused, droppedBlobs, unknownBlobs } = plan
  out.one(COUNTS, {
    ...countsIn(plan),
    dryRun: true,
    points,
    conflicts,
    refused,
    droppedBlobs,
    unknownBlobs,
    changes,
  })
}

function describePlan(plan: PushPlan, server: string): string {
  const { created, updated, deleted, points, done, conflicts, refused, droppedBlobs, unknownBlobs } = plan
  const section = (items: string[], title: string): string[] =>
    items.length > 0 ? [`${title}:`, ...items.map((item) => `  ${item}`)] : []
  return [
    `Plan for ${server}: ${counted(created, 'create')}, ${counted(updated, 'update')}, ${counted(deleted, 'delete')}; ${counted(points, 'rate-limit point')}.`,
    ...(points > 5000
      ? ['A PDS usually allows 5,000 points an hour and 35,000 a day, so expect waits.']
      : []),
    ...(done.length > 0 ? [`The server already has ${grouped(done.length)} of the edits.`] : []),
    ...section(conflicts, 'Changed on the server too'),
    ...section(
      refused.map(({ key, reason }) => `${key}: ${reason}`),
      'The PDS would refuse',
    ),
    ...section(droppedBlobs, 'Blobs that the PDS will delete for good'),
    ...section(unknownBlobs, 'Blobs that the PDS lacks, unless they were just uploaded'),
  ].join('\n')
}
