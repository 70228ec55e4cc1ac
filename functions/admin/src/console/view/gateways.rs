//! Labels and form fields for payment gateways.

use makegood_money::{Channel, Gateway};
use maud::{Markup, html};

use super::inputs::tick;
use crate::console::Visit;

impl Visit {
    /// Returns the gateway's label. The app's server can also report payments that it took through
    /// a gateway of its own. For those, this returns `channel`, the server's name for that gateway.
    pub fn gateway(&self, gateway: Gateway, channel: &Option<Channel>) -> String {
        channel.as_ref().map_or(self.name(gateway), Channel::as_str).into()
    }

    /// Renders a checkbox for each gateway. Ticking none means all gateways.
    pub fn gateway_ticks(&self, ticked: Option<&Vec<Gateway>>) -> Markup {
        html! {
            fieldset {
                legend { (self.label("gateways")) (self.t(" (tick none for all)", " (선택하지 않으면 전체)")) }
                div.ticks { @for gateway in Gateway::ALL {
                    (tick("gateways", gateway.as_str(), self.name(*gateway), ticked.is_some_and(|all| all.contains(gateway))))
                } }
            }
        }
    }
}
