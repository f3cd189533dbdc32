//! Changing the account tree, and charging a job to it.

use rota_common::Name;
use rota_common::job::JobSpec;
use rota_common::policy::{Accounts, AdminLevel};
use rota_common::text::join;
use rota_common::wire::request::{Caller, RefusalKind};

use crate::access::Right;
use crate::{Core, Outcome};

impl Core {
    pub(crate) fn set_accounts(&mut self, caller: &Caller, mut accounts: Accounts) -> Outcome {
        self.require(caller, Right::Administer("change accounts"))?;
        if accounts.version != self.accounts.version {
            return Err(RefusalKind::WrongState
                .because("someone else has just changed the accounts; try again"));
        }
        accounts.check().map_err(|why| RefusalKind::Invalid.because(why))?;
        let loses = |account: &Name, user: &Name| {
            self.accounts.is_member(account, user) && !accounts.is_member(account, user)
        };
        if let Some(job) = self.jobs.unfinished(None).find(|job| {
            job.spec.account.as_ref().is_some_and(|account| loses(account, &job.owner.user))
        }) {
            let why = format!(
                "job {} of {} is charged to account {}; end it first",
                job.display_id(),
                job.owner.user,
                join(&job.spec.account, "")
            );
            return Err(RefusalKind::Invalid.because(why));
        }
        accounts.version += 1;
        self.pending.changes.accounts = Some(accounts.clone());
        self.accounts = accounts;
        self.rebuild();
        Ok(())
    }

    pub(crate) fn admin_level(&self, caller: &Caller) -> AdminLevel {
        match caller.owner.uid {
            uid if uid == 0 || uid == self.admin_uid => AdminLevel::Administrator,
            // Only uid 0 is root, whatever a host calls another.
            _ if caller.owner.user == Accounts::ROOT => AdminLevel::None,
            _ => self
                .accounts
                .users
                .get(&caller.owner.user)
                .map_or(AdminLevel::None, |user| user.admin_level),
        }
    }

    /// Fills in the user's default account and QOS. Without enforcement, any name is recorded as it is.
    pub(crate) fn charge(&self, user: &Name, spec: &mut JobSpec) -> Outcome {
        // `sacctmgr` stores names in lower case, and a job may write them in any.
        let lower = |name: &Option<Name>| Some(Name::from(name.as_ref()?.to_lowercase()));
        if let Some(name) =
            lower(&spec.account).filter(|it| self.accounts.accounts.contains_key(it))
        {
            spec.account = Some(name);
        }
        if let Some(name) = lower(&spec.qos).filter(|it| self.accounts.qos.contains_key(it)) {
            spec.qos = Some(name);
        }
        spec.account = spec
            .account
            .take()
            .or_else(|| Some(self.accounts.users.get(user)?.default_account.clone()));
        let account = spec.account.as_deref().unwrap_or(Accounts::ROOT);
        let default_qos = || {
            let only = self
                .accounts
                .allowed_qos(account, Some(user))
                .try_into()
                .ok()
                .map(|[only]: [Name; 1]| only);
            self.accounts
                .terms(account, Some(user))
                .find_map(|terms| terms.default_qos.clone())
                .or(only)
        };
        let qos = spec
            .qos
            .get_or_insert_with(|| default_qos().unwrap_or_else(|| Accounts::NORMAL.into()));
        self.grant(user, spec.account.as_ref(), qos)
            .map_err(|(_, why)| RefusalKind::Invalid.because(why))
    }

    /// The error says whether it is the account that is at fault, and why.
    pub(super) fn grant(
        &self,
        user: &Name,
        account: Option<&Name>,
        qos: &Name,
    ) -> Result<(), (bool, String)> {
        if !self.config.accounting.enforce {
            return Ok(());
        }
        let Some(account) = account.filter(|account| self.accounts.is_member(account, user)) else {
            let own: Vec<_> = self
                .accounts
                .accounts
                .keys()
                .filter(|account| self.accounts.is_member(account, user))
                .collect();
            let why = match account {
                Some(account) if !own.is_empty() => {
                    format!("{user} is not a member of {account}, but of {}", join(own, ", "))
                }
                _ => format!(
                    "{user} has no account; an admin adds one with `sacctmgr add user {user} account=NAME`"
                ),
            };
            return Err((
                true,
                format!("Invalid account or account/partition combination specified: {why}"),
            ));
        };
        match self.accounts.allowed_qos(account, Some(user)) {
            allowed if allowed.contains(qos) => Ok(()),
            allowed => Err((
                false,
                format!(
                    "Invalid qos specification: in account {account}, {user} may use {}, and not {qos}",
                    join(allowed, ", ")
                ),
            )),
        }
    }
}
