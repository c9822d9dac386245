//! The mistakes that a design can make. None of this is the protocol.
//!
//! Each row of the table names a safeguard, which `--set` can turn off, and then the mistake that a
//! member makes without it. A transition asks for the mistake by name, in a branch of its own.

use crate::switches;

switches! {
    /// Send a welcome only after its commit's echo (MEM-5)
    wait_for_echo => welcomes_before_echo,
    /// Save an owed welcome, so that it outlives a crash (MEM-6)
    save_owed_welcomes => loses_owed_welcomes_in_crash,
    /// Send a welcome again until the node says ok (MEM-6)
    resend_welcomes => sends_welcome_once,
    /// Report an Add as applied only once the node has its welcome (MEM-7)
    succeed_with_welcome => reports_add_at_echo,
    /// Send owed welcomes even when removed or forked (MEM-8)
    welcome_when_inactive => stops_welcoming_when_inactive,
    /// Look at the members again at each build of an Add or a Remove (MEM-9)
    recheck_members => repeats_change,
    /// Read from the anchor after joining, and not from the end of the log (MEM-10)
    start_at_anchor => starts_at_log_end,
    /// Move the cursor back to an anchor that lies behind it (MEM-10)
    rewind_to_anchor => never_rewinds_cursor,
    /// Stop the welcome cursor before a welcome that failed for the moment (MEM-11)
    hold_welcome_cursor => skips_failed_welcome,
    /// Move the welcome cursor over an invalid welcome (MEM-11)
    pass_invalid_welcome => stalls_at_invalid_welcome,
    /// Save a kept welcome, so that it outlives a crash (MEM-15)
    save_kept_welcomes => loses_kept_welcomes_in_crash,
    /// Let no old welcome replace an active member's state (MEM-13)
    refuse_old_when_active => lets_old_welcome_replace,
    /// Let no old welcome make a removed or forked member active (MEM-13)
    refuse_old_when_stopped => lets_old_welcome_revive,
    /// Join again by a later welcome for a group that is held (MEM-14)
    rejoin => ignores_second_welcome,
    /// Keep the messages of earlier stays (MEM-14)
    keep_messages => erases_messages_on_rejoin,
    /// Read the removal before joining by a later welcome (MEM-15)
    wait_for_removal => joins_before_removal,
    /// Keep a welcome that comes before the removal (MEM-15)
    keep_early_welcome => drops_early_welcome,
    /// Keep it also when a read of the group's log ends below its anchor (MEM-15)
    keep_waiting_welcome => expires_early_welcome,
    /// Join by the kept welcome with the earliest epoch (MEM-16)
    earliest_stay_first => joins_in_log_order,
    /// Rejoin only by a welcome whose author is vouched for (MEM-17)
    check_author => trusts_any_author,
    /// Trust an author that known members have brought in (MEM-17)
    follow_introductions => ignores_introductions,
    /// Keep a welcome whose anchor the node does not show yet (MEM-17)
    keep_unconfirmed_welcome => drops_welcome_on_lag,
    /// Stay with the present state although a welcome's anchor has been passed (MEM-17)
    refuse_passed_anchor => replaces_past_anchor,
    /// Stop at the commit that removes the member (MEM-18)
    stop_at_removal => overlooks_removal,
    /// End the open intents at a removal (MEM-19)
    end_intents => leaves_intents_open,
    /// Hide a message whose sender has no leaf (MEM-20)
    check_sender_leaf => shows_late_message,
    /// Hide a message of an earlier stay, although its sender is back (MEM-20)
    check_sender_stay => checks_only_present_leaf,
    /// Keep a key package's keys after joining by it (MEM-21)
    reuse_key_package => spends_key_package,
    /// Count the grace from the node's ok to the next key package (MEM-22)
    retire_after_upload => retires_before_upload,
    /// Erase old keys only after reading the welcomes, and if none needs them (MEM-22)
    erase_after_reading => erases_keys_by_timer,
    /// Erase the keys that nothing needs any more (INT-40)
    erase_spent_keys => hoards_keys,
    /// Recognise an own envelope that matches no attempt (MEM-23)
    detect_fork => overlooks_fork,
    /// Take nothing but an own commit as proof of a fork (MEM-23)
    prove_fork => forks_on_suspicion,
    /// Abandon an intent that may have taken effect, and do not fail it (MEM-24, MEM-26)
    abandon_doubtful => fails_doubtful_intents,
    /// Let a forked member join by a later welcome (MEM-25)
    heal_fork => stays_forked,
    /// Upload a key package again after a sign that the file is old (MEM-25)
    upload_after_loss => trusts_old_upload,
    /// Begin a new epoch before sending a message after a lost one (MEM-27)
    renew_after_loss => reuses_lost_key,

    /// Assume that the first welcome for a group's id is from that group
    first_welcome_is_true => forges_first_welcome,
    /// Assume that no member forges a welcome for one that is removed or may fork
    insiders_are_honest => insider_forges_at_will,
    /// Assume that an adder delivers its welcome within the grace of the key package
    grace_is_enough => outlasts_grace,
}
