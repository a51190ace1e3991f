import { RepobaseError } from '../../base/errors.js'
import { counted, grouped } from '../../base/wording.js'
import type { PushPlan } from '../../pds/push/plan.js'
import { push, type PushOptions } from '../../pds/push/push.js'
import { differenceOfEdit, type RecalledDifference } from '../../repo/history/review.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { type NetworkFlags, networkOf, networkOptions } from '../flags/network.js'
import { noteTransfer } from '../output/blobs.js'
import { differenceRow, DIFFERENCES, showSample } from '../output/differences.js'
import { COUNTS, countsIn, showCounts } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

type Flags = NetworkFlags & ChangeFlags & Pick<PushOptions, 'blobs' | 'saveBlobs' | 'validate'>

export const define: Define = (command, context) => {
  describeCommand(
    command,
    "send the local edits to the account's PDS",
    ['push --dry-run', 'push --yes', 'push --blobs'],
    "It shows its plan first, and resumes if it was interrupted. The password comes from ATP_PASSWORD or a prompt, and goes only to the account's own PDS.",
  )
  networkOptions(command)
    .option('--blobs', 'also upload the blobs that the PDS lists as missing, as after a move')
    .option('--no-save-blobs', 'do not first save the blobs that the PDS will delete')
    .option('--no-validate', 'apply no schemas, and tell the PDS to apply none')
  changeOptions(command).action(async (flags: Flags) => {
    const { out } = context
    const { dryRun, yes, validate, saveBlobs } = flags
    let planned = false
    const summary = await writeRepo(context, flags, (repo) =>
      push(repo, {
        ...networkOf(context, flags),
        dryRun,
        validate,
        saveBlobs,
        blobs: flags.blobs,
        password: (server) => askPassword(context, server),
        onPlan(plan, server) {
          planned = true
          if (dryRun) showWrites(context, plan)
          else if (!yes && context.canAsk) showFirstWrites(context, plan)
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
    const { blobs } = summary
    if (blobs?.failed.length) context.status = 1
    if (!dryRun || !planned) showCounts(context, summary, planned ? 'Pushed' : 'No local edits', { blobs })
    if (blobs) noteTransfer(out, blobs, dryRun ? 'Would upload' : 'Uploaded')
  })
}

async function askPassword(context: Context, server: string): Promise<string> {
  const password =
    context.env('ATP_PASSWORD') ??
    (context.canAsk ? await context.shell.ask(`App password for ${server}: `, true) : undefined)
  if (password) return password
  throw new RepobaseError('usage', 'a push needs a password, best an app password; set ATP_PASSWORD')
}

function differencesIn({ writes, replaced }: PushPlan): RecalledDifference[] {
  return writes.map((edit) => differenceOfEdit(edit, replaced.get(edit.entry.key)))
}

function showFirstWrites({ out }: Context, plan: PushPlan): void {
  const sample = showSample(out)
  sample.add(differencesIn(plan))
  sample.end()
}

function showWrites({ out }: Context, plan: PushPlan): void {
  const changes = differencesIn(plan).map((difference) => differenceRow(difference, out.format))
  if (out.format !== 'json') return out.all({ ...DIFFERENCES, empty: 'Nothing to send.' }, changes)
  const { points, conflicts, refused, droppedBlobs, savedBlobs, uploadedBlobs, unknownBlobs, lackingBlobs } =
    plan
  const blobs = { droppedBlobs, savedBlobs, uploadedBlobs, unknownBlobs, lackingBlobs }
  out.one(COUNTS, { ...countsIn(plan), dryRun: true, points, conflicts, refused, ...blobs, changes })
}

function describePlan(plan: PushPlan, server: string): string {
  const { created, updated, deleted, points, done, conflicts, refused, uploadedBlobs, lackingBlobs } = plan
  const saved = new Set(plan.savedBlobs)
  const section = (items: string[], title: string): string[] =>
    items.length > 0 ? [`${title}:`, ...items.map((item) => `  ${item}`)] : []
  return [
    `Plan for ${server}: ${counted(created, 'create')}, ${counted(updated, 'update')}, ${counted(deleted, 'delete')}; ${counted(points, 'rate-limit point')}.`,
    ...(points > 5000
      ? ['A PDS usually allows 5,000 points an hour and 35,000 a day, so expect waits.']
      : []),
    ...(done.length > 0 ? [`The server already has ${grouped(done.length)} of the edits.`] : []),
    ...(uploadedBlobs.length > 0 ? [`${counted(uploadedBlobs.length, 'blob')} to upload.`] : []),
    ...(saved.size > 0
      ? [`The PDS will delete ${counted(saved.size, 'blob')}; the store keeps a copy for undo.`]
      : []),
    ...section(conflicts, 'Changed on the server too'),
    ...section(
      refused.map(({ key, reason }) => `${key}: ${reason}`),
      'The PDS would refuse',
    ),
    ...section(
      plan.droppedBlobs.filter((cid) => !saved.has(cid)),
      'Blobs that the PDS will delete for good',
    ),
    ...section(
      lackingBlobs.map(({ key, cid }) => `${key}: ${cid}`),
      'Records whose blob is neither on the PDS nor in the store, unless it was just uploaded',
    ),
  ].join('\n')
}
